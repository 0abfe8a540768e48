"""The parts that Hamiltonian samplers share: integrator, metric, adaptation and rescue."""
