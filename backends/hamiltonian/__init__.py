"""The parts that Hamiltonian samplers share: integrator, metric, adaptation and warm-up."""
