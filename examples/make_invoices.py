"""Writes invoices.csv, a year of an invented stationer's sales with its returns, and products.csv."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

# code: (description, price, shelf, department, share of invoices)
PRODUCTS = {
    "P1": ("printer", 89, "machines", "printing", 0.06),
    "P2": ("ink", 24.5, "supplies", "printing", 0.04),
    "P3": ("paper", 6, "supplies", "printing", 0.25),
    "P4": ("cable", 7.5, "machines", "printing", 0.05),
    "W1": ("fountain pen", 32, "pens", "writing", 0.1),
    "W2": ("cartridges", 4, "pens", "writing", 0.05),
    "W3": ("notebook", 5.5, "books", "writing", 0.3),
    "W4": ("diary", 12, "books", "writing", 0.1),
    "G1": ("card", 3, "cards", "gifts", 0.15),
    "G2": ("stamps", 9, "cards", "gifts", 0.08),
    "G3": ("gift wrap", 2.5, "wrapping", "gifts", 0.1),
    "G4": ("ribbon", 1.5, "wrapping", "gifts", 0.04),
}
GOES_WITH = {"P1": "P4", "W1": "W2", "G1": "G2", "G3": "G4"}


def visits(chance):
    for customer in range(1, 301):
        day, needs_ink = date(2024, 1, 1) + timedelta(chance.randrange(250)), False
        for _ in range(chance.randint(1, 5)):
            codes = {code for code, product in PRODUCTS.items() if chance.random() < product[-1]}
            codes |= {other for code, other in GOES_WITH.items() if code in codes and chance.random() < 0.7}
            if needs_ink:
                codes.add("P2")
            if day.weekday() == 5 and chance.random() < 0.6:
                codes.add("G1")
            yield customer, day, sorted(codes) or ["W3"]
            day, needs_ink = day + timedelta(chance.randint(5, 28)), "P1" in codes


def lines(chance):
    for invoice, (customer, day, codes) in enumerate(visits(chance), 1):
        for code in codes:
            description, price = PRODUCTS[code][:2]
            quantity = -1 if chance.random() < 0.03 else chance.randint(1, 3)
            store = ("north", "south")[customer % 2]
            yield invoice, day, store, customer, code, description if quantity > 0 else "returned", quantity, price


def write(name, header, rows):
    with Path(__file__).with_name(name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])


if __name__ == "__main__":
    write("invoices.csv", "invoice day store customer code description quantity price", lines(random.Random(0)))
    write("products.csv", "code shelf department", ((code, *product[2:4]) for code, product in PRODUCTS.items()))
