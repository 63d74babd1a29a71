"""CARLA as a source: a live world, a recorder log, or a scenario played in the simulator.

Only `connection.import_carla` loads the client library, so logs are read without it.
"""
