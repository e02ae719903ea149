SELECT
    list_select($items, r.antecedent) AS antecedent,
    list_select($items, r.consequent) AS consequent,
    array_to_string(list_select($names, r.antecedent), ', ')
        || ' => ' || array_to_string(list_select($names, r.consequent), ', ') AS rule,
    r.count,
    $measures
FROM __dm_rules r
ORDER BY lift DESC, confidence DESC, r.count DESC, r.antecedent ASC, r.consequent ASC
