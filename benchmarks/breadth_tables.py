"""Seeded tables like a shop's own: skewed, with NULLs, text codes, dates and money."""

from typing import NamedTuple

SEED = 4_711_000_000_000


class Shape(NamedTuple):
    extra_columns: int = 0
    lines_per_receipt: int = 5
    products: int = 200
    product_skew: int = 2
    stores: int = 10
    towns: int = 12


SHAPES = {
    "narrow": Shape(),
    "wide": Shape(extra_columns=60, lines_per_receipt=20),
    "many": Shape(products=20_000, product_skew=4, stores=1000, towns=5000),
}


def uniform(key, salt):
    """From 0 to 1, the same for the same key and salt."""
    return f"((hash(CAST({key} AS BIGINT) * 1009 + {SEED + salt}) >> 11) / pow(2, 53))"


def skewed(key, salt, count, power=2):
    """From 0 to `count` - 1, the low ones commonest."""
    return f"CAST(floor({count} * pow({uniform(key, salt)}, {power})) AS INTEGER)"


def long_tailed(key, salt):
    """Positive, with a median of 1."""
    return f"pow((1e-6 + {uniform(key, salt)}) / (1.000001 - {uniform(key, salt)}), 0.45)"


def sometimes_null(value, salt, share):
    return f"CASE WHEN {uniform('i', salt)} >= {share} THEN {value} END"


def extra_columns(shape):
    def column(number):
        salt = 100 + 2 * number
        amount, count, answer = f"round(20 * {long_tailed('i', salt)}, 2)", skewed("i", salt, 30), skewed("i", salt, 5)
        value = (amount, count, f"'answer ' || {answer}", f"{uniform('i', salt)} < 0.2")[number % 4]
        return f", {sometimes_null(value, salt + 1, number % 3 / 10)} AS extra_{number}"

    return "".join(map(column, range(shape.extra_columns)))


def sales(shape, rows):
    """Two years of receipt lines. Half of a receipt's lines are neighbours on one shelf, so there are rules to find."""
    shelf = f"{skewed('visit', 1, shape.products // 4, shape.product_skew)} * 4 + {skewed('i', 2, 4, 1)}"
    product = (
        f"CASE WHEN {uniform('i', 3)} < 0.5 THEN {shelf} ELSE {skewed('i', 4, shape.products, shape.product_skew)} END"
    )
    receipts = rows // shape.lines_per_receipt
    day = f"104 * visit // {receipts} * 7 + 6 - {skewed('visit', 5, 7, 1.5)}"
    shopper = f"1000 + {skewed('visit', 6, receipts // 6 + 1, 1.5)}"
    return f"""
        SELECT 'R' || (500000 + visit) AS receipt,
            CASE WHEN {uniform("visit", 7)} >= 0.15 THEN {shopper} END AS customer,
            {sometimes_null(f"'SKU-' || (10000 + {product})", 8, 0.005)} AS product,
            'Store ' || {skewed("visit", 9, shape.stores)} AS store,
            DATE '2023-01-02' + CAST({day} AS INTEGER) AS day,
            CAST(6 * {long_tailed("i", 10)} AS DECIMAL(10, 2)) AS amount {extra_columns(shape)}
        FROM (SELECT i, i // 200 * {200 // shape.lines_per_receipt}
            + {skewed("i", 11, 200 // shape.lines_per_receipt, 1.4)} AS visit FROM range({rows}) t(i))
    """


def carts(shape, rows):
    """A list of one to eight products in each row."""
    product = skewed("i * 8 + n", 20, shape.products, shape.product_skew)
    return f"""
        SELECT i AS cart, ['SKU-' || (10000 + {product}) FOR n IN range(1 + {skewed("i", 21, 8)})] AS items
        FROM range({rows}) t(i)
    """


def customers(shape, rows):
    """About one in six has churned, by plan, complaints, spend, age and town."""
    odds = """
        -2.9 + 1.3 * (plan = 'prepaid')::INT + 0.45 * least(complaints, 4) - 0.5 * ln(coalesce(spend, 300) / 300)
        + 1.1 * (coalesce(age, 40) < 30 AND NOT newsletter)::INT + 0.7 * (hash(town) % 4 = 0)::INT
    """
    return f"""
        SELECT *, {uniform("customer_id", 30)} < 1 / (1 + exp(-({odds}))) AS churned FROM (
            SELECT i AS customer_id,
                {sometimes_null(f"18 + {skewed('i', 31, 70, 1.5)}", 32, 0.08)} AS age,
                {sometimes_null(f"'Town ' || {skewed('i', 33, shape.towns, 3)}", 34, 0.03)} AS town,
                ['monthly', 'prepaid', 'yearly', 'family'][1 + {skewed("i", 35, 4)}] AS plan,
                DATE '2024-12-31' - {skewed("i", 36, 3650)} AS joined,
                {sometimes_null(f"CAST(300 * {long_tailed('i', 37)} AS DECIMAL(10, 2))", 38, 0.02)} AS spend,
                {skewed("i", 39, 9, 6)} AS complaints,
                {uniform("i", 40)} < 0.35 AS newsletter {extra_columns(shape)}
            FROM range({rows}) t(i)
        )
    """


TABLES = {table.__name__: table for table in (sales, carts, customers)}
