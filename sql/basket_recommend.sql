-- Python sees items as text, and answers with places in the list of offers, so items keep their own type.
list_select(
    (SELECT coalesce(
        list({'item': o.item, 'confidence': o.confidence, 'lift': o.lift, 'rule': o.rule} ORDER BY $order), [])
     FROM ($offers) o),
    __duckmine_recommend(
        (SELECT __duckmine_index_offers(
            $owner,
            list({'antecedent': CAST(o.antecedent AS VARCHAR[]), 'item': CAST(o.item AS VARCHAR)} ORDER BY $order))
         FROM ($offers) o),
        CAST($items AS VARCHAR[]),
        CAST($n AS INTEGER)
    )
)
