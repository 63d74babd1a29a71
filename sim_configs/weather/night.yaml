sun_elevation: -0.6
