"""What monitoring systems and load balancers ask for."""
