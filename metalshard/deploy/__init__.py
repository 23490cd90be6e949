"""Every way to install the operator, rendered from the one Helm chart."""
