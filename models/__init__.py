"""The built-in networks, each written as a user would write one."""
