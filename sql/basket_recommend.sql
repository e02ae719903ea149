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
        CASE WHEN $n >= 1 AND $n = floor($n) THEN CAST(least($n, 1000000000) AS INTEGER)
            ELSE error(concat('n is ', coalesce(CAST($n AS VARCHAR), 'NULL'), ', but it must be a whole number of at least 1.'))
        END
    )
)
