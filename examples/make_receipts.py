"""Writes receipts.csv: 4,000 invented grocery receipts, in which some products sell together."""

import csv
import random
from pathlib import Path

MEALS = {
    ("spaghetti", "tomato sauce", "parmesan"): 0.08,
    ("tortillas", "salsa", "avocado", "limes"): 0.05,
    ("coffee", "milk"): 0.12,
    ("flour", "sugar", "butter", "eggs"): 0.04,
    ("burger buns", "minced beef", "ketchup"): 0.06,
    ("gin", "tonic water", "limes"): 0.03,
}
STAPLES = {
    "milk": 0.25,
    "bread": 0.3,
    "bananas": 0.2,
    "eggs": 0.15,
    "apples": 0.12,
    "yoghurt": 0.1,
    "soap": 0.04,
}


def receipt(chance):
    products = {product for product, share in STAPLES.items() if chance.random() < share}
    for meal, share in MEALS.items():
        if chance.random() < share:
            products.update(product for product in meal if chance.random() < 0.8)
    return sorted(products) or ["newspaper"]


if __name__ == "__main__":
    chance = random.Random(0)
    with Path(__file__).with_name("receipts.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["receipt", "product"])
        writer.writerows((number, product) for number in range(1, 4001) for product in receipt(chance))
