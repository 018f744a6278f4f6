"""What a node says about itself, to `mycel status`, the console and Prometheus."""
