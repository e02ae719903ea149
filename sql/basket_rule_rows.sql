SELECT
    $antecedent AS antecedent,
    $consequent AS consequent,
    array_to_string($antecedent, ', ') || ' => ' || array_to_string($consequent, ', ') AS rule,
    r.count,
    $measures
FROM __dm_rules r$tables
ORDER BY lift DESC, confidence DESC, r.count DESC, r.antecedent ASC, r.consequent ASC
