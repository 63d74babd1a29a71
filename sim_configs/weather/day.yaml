sun_elevation: 0.9
