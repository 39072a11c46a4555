"""What the users observe: the one sampler of training, simulations, sweeps and `sample`."""
