"""Injects faults into real workers on a real cluster, and checks that nothing is lost or counted twice."""
