"""What figures show: their intervals, their ratios, and whether they meet limits. Nothing here measures."""
