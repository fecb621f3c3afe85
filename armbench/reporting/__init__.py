"""Reduces results to findings and tables, which the views then only draw."""
