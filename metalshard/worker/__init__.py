"""Reconciles the hosts of some buckets."""
