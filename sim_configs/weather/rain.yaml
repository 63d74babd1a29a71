cloud: 1.0
rain: 0.7
snow: 0
wetness: 1.0
visibility: 500
