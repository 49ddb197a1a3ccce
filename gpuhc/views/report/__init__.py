"""The interactive report. Python computes every statistic, and the page only draws them."""
