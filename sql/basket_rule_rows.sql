SELECT
    $group$antecedent AS antecedent,
    $consequent AS consequent,
    $antecedent_text || ' => ' || array_to_string($consequent_names, ', ') AS rule,
    r.count,
    $measures
FROM $rules r$tables
ORDER BY $order, r.count DESC, r.antecedent ASC, r.consequent ASC
