"""The public classes. Each holds parameters, and keeps the `Result` of its fit."""
