"""Typed models of the API, and the CRDs generated from them."""
