"""Segments the customers, then fits a network to each segment. From the repository's root:

python examples/model_per_segment.py
"""

import duckmine

con = duckmine.connect()
customers = con.read_csv("examples/customers.csv")
learning, held_out = customers.filter("id % 4 > 0"), customers.filter("id % 4 = 0")

duckmine.kmeans(learning, k=3, features=["months", "lines", "monthly_bill"]).save("segments", con)

right = 0
for segment in (1, 2, 3):
    belongs = f"duckmine.predict('segments', c) = {segment}"
    network = duckmine.mlp(learning.set_alias("c").filter(belongs), target="churned", hidden=[16])
    network.save(f"churn_{segment}", con)
    scored = network.score(held_out.set_alias("c").filter(belongs))
    hits = len(scored.filter("prediction = churned"))
    print(f"Segment {segment}: {hits} of {len(scored)} held-out customers right")
    right += hits

accuracy = right / len(held_out)
print(f"In all: {accuracy:.1%}")
