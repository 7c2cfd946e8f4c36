"""The methods. Each is a module whose `compute` takes a Context and returns a Result."""
