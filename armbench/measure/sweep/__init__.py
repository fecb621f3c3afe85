"""A sweep: a pure policy chooses each step from the rows, and an executor does it. docs/architecture.md has more."""
