"""`plan` and `explain`: gathering what a forecast needs from the cluster, and putting its result into words."""
