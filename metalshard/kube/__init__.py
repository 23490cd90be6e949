"""The small Kubernetes client that leader, worker and tools share."""
