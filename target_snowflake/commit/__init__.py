"""The last stage: converted rows become committed rows, and a STATE becomes safe to print."""
