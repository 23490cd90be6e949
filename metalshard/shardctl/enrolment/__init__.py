"""`probe` and `import`: from a BMC's address and login to a host and its Secret."""
