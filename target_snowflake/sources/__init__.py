"""Singer's messages, and the rules that follow from their order."""
