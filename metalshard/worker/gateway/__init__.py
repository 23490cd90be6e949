"""The process that BMCs and booting hosts call. It keeps no state, so any pod can answer any host."""
