sun_elevation: 0.03
