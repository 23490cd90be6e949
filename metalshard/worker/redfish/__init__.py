"""Speaks Redfish to BMCs."""
