-- Each basket is one bit of a word. Baskets that hold a good share of the items are packed 63 to a word, so
-- that one AND counts them all. A sparse basket has a word to itself, so that the join below pairs only
-- items that really meet.
__dm_purchases AS MATERIALIZED (
    SELECT b.n, b.size, unnest(b.codes) AS code
    FROM (
        SELECT b.codes, len(b.codes) AS size, row_number() OVER (ORDER BY len(b.codes) DESC) AS n
        FROM __dm_baskets b
        WHERE (SELECT $setup_work <= $work_limit FROM __dm_totals t)
    ) b
),

__dm_candidates AS MATERIALIZED (
    SELECT p.code FROM __dm_purchases p GROUP BY p.code HAVING count(*) >= (SELECT t.min_count FROM __dm_totals t)$usable
),

__dm_item_words AS MATERIALIZED (
    SELECT
        p.code,
        CASE WHEN 16 * p.size > (SELECT count(*) FROM __dm_candidates) THEN p.n // 63 ELSE p.n END AS word,
        bit_or(CAST(1 AS BIGINT) << (p.n % 63)) AS bits
    FROM __dm_purchases p JOIN __dm_candidates c ON c.code = p.code
    GROUP BY p.code, word
),

__dm_singles AS MATERIALIZED (
    SELECT w.code, CAST(sum(bit_count(w.bits)) AS BIGINT) AS count, row_number() OVER (ORDER BY ${single_stage}count ASC) AS id
    FROM __dm_item_words w
    GROUP BY w.code
    HAVING sum(bit_count(w.bits)) >= (SELECT t.min_count FROM __dm_totals t)
),

-- Every subset of what the min_count largest baskets share is frequent. Counting those of one length shows
-- the commonest runaway job for what it is before any search.
__dm_certain AS (
    SELECT 0.999 * exp(least(700, lgamma(c.n + 1) - lgamma(c.k + 1) - lgamma(c.n - c.k + 1))) AS itemsets
    FROM (
        SELECT count(*) AS n, least($max_length, n // 2) AS k
        FROM (
            SELECT p.code FROM __dm_purchases p JOIN __dm_totals t ON p.n <= t.min_count
            GROUP BY p.code, t.min_count HAVING count(p.code) > 0 AND count(DISTINCT p.n) = t.min_count
        )
    ) c
),

-- Apriori. An itemset is its parent itemset and one more item. A round holds three kinds of row: the itemsets
-- just found (count), where each itemset that may still grow occurs (word, bits), and one row of progress
-- (found, work). Ids rise with the count, so an itemset is joined only with commoner ones.
__dm_apriori(id, parent, code, length, count, word, bits, found, work) AS (
    FROM (
        SELECT s.id, CAST(0 AS BIGINT), s.code, 1, s.count, NULL, NULL, NULL, NULL FROM __dm_singles s
        UNION ALL
        SELECT s.id, 0, s.code, 1, NULL, w.word, w.bits, NULL, NULL
        FROM __dm_singles s JOIN __dm_item_words w ON w.code = s.code
        WHERE 1 < $max_length
        UNION ALL
        SELECT
            NULL, NULL, NULL, NULL, NULL, NULL, NULL,
            CASE WHEN $certain > $limit THEN $limit + 1 ELSE (SELECT count(*) FROM __dm_singles) END, $setup_work
        FROM __dm_totals t, __dm_certain c
    )
    UNION ALL (
        WITH
        __dm_progress AS MATERIALIZED (
            SELECT a.found, a.work FROM __dm_apriori a WHERE a.found <= $limit AND a.work <= $work_limit
        ),
        __dm_open AS NOT MATERIALIZED (
            SELECT a.id, a.parent, a.code, a.length, a.word, a.bits FROM __dm_apriori a WHERE a.word IS NOT NULL
        ),
        -- A round takes as many families as make a join of bounded size, and leaves the rest for the next.
        -- Long and rare itemsets go first: they grow at the least cost, so a runaway job shows itself soonest.
        __dm_turn AS MATERIALIZED (
            SELECT w.parent, sum(w.size * (w.size - 1) / 2e0) AS work
            FROM (SELECT o.parent, max(o.length) AS length, count(*) AS size FROM __dm_open o GROUP BY o.parent, o.word) w
            GROUP BY w.parent
            QUALIFY sum(work) OVER (ORDER BY max(w.length) DESC, w.parent ASC) - work < 5e6 + sum(sum(w.size)) OVER ()
        ),
        __dm_spent AS MATERIALIZED (
            SELECT p.found, p.work + (SELECT sum(t.work) FROM __dm_turn t) AS work FROM __dm_progress p
        ),
        __dm_taken AS MATERIALIZED (
            SELECT o.* FROM __dm_open o
            WHERE o.parent IN (SELECT t.parent FROM __dm_turn t, __dm_spent s WHERE s.work <= $work_limit)$promising
        ),
        __dm_met AS NOT MATERIALIZED (
            SELECT a.id AS parent, b.code, a.length + 1 AS length, a.word, a.bits & b.bits AS bits
            FROM __dm_taken a JOIN __dm_taken b ON b.parent = a.parent AND b.word = a.word AND a.id < b.id
            WHERE a.bits & b.bits <> 0$joinable
        ),
        __dm_grown AS MATERIALIZED (
            SELECT
                m.parent, m.code, m.length, CAST(sum(bit_count(m.bits)) AS BIGINT) AS count,
                (SELECT s.found FROM __dm_spent s) + row_number() OVER (ORDER BY ${grown_stage}count ASC) AS id
            FROM __dm_met m
            GROUP BY m.parent, m.code, m.length
            HAVING sum(bit_count(m.bits)) >= (SELECT t.min_count FROM __dm_totals t)$admitted
        )
        SELECT g.id, g.parent, g.code, g.length, g.count, NULL, NULL, NULL, NULL FROM __dm_grown g
        UNION ALL
        SELECT g.id, g.parent, g.code, g.length, NULL, m.word, m.bits, NULL, NULL
        FROM __dm_met m JOIN __dm_grown g ON g.parent = m.parent AND g.code = m.code
        WHERE m.length < $max_length AND g.length < $max_length AND (SELECT max(n.id) FROM __dm_grown n) <= $limit
        UNION ALL
        SELECT o.id, o.parent, o.code, o.length, NULL, o.word, o.bits, NULL, NULL
        FROM __dm_open o, __dm_progress
        WHERE o.parent NOT IN (SELECT t.parent FROM __dm_turn t)
        UNION ALL
        SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, s.found + g.itemsets, s.work + 10 * g.itemsets
        FROM __dm_spent s, (SELECT count(*) AS itemsets FROM __dm_grown) g
        WHERE s.work IS NOT NULL
    )
),

__dm_found AS MATERIALIZED (
    SELECT a.id, a.parent, a.code, a.count, a.found, a.work FROM __dm_apriori a WHERE a.word IS NULL
),

__dm_outcome AS MATERIALIZED (
    SELECT CASE
        WHEN max(f.found) > $limit THEN error((SELECT $too_many FROM __dm_totals t))
        ELSE coalesce(max(f.work) <= $work_limit, true)
    END AS finished
    FROM __dm_found f
),

__dm_spelled(id, codes, count) AS (
    SELECT f.id, [f.code], f.count FROM __dm_found f WHERE f.parent = 0 AND (SELECT o.finished FROM __dm_outcome o)
    UNION ALL
    SELECT f.id, list_append(s.codes, f.code), f.count FROM __dm_spelled s JOIN __dm_found f ON f.parent = s.id
),

__dm_counted_in_sql AS (
    SELECT list_sort(s.codes, 'ASC') AS codes, s.count FROM __dm_spelled s
)
