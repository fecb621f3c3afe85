"""MLPerf Inference."""
