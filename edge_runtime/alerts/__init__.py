"""Results become episodes that open and clear. One policy serves every task."""
