SELECT
    m.method, m.target, m.task, m.summary, m.rows, m.notes, m.features, m.options,
    $inputs AS inputs,
    $outputs AS outputs,
    CAST(m.labels AS $label_type[]) AS labels,
    m.format_version, m.digest, m.payload
FROM ($run) m
