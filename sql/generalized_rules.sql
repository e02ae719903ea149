SELECT
    $antecedent AS antecedent,
    $any_of AS any_of,
    coalesce(array_to_string($antecedent, ', '), '') || ' => ' || array_to_string($any_of, ' or ') AS rule,
    r.count,
    r.exceptions
FROM ($rules) r$tables
ORDER BY r.count DESC, r.exceptions ASC, len(r.any_of) ASC, r.antecedent ASC, r.any_of ASC
