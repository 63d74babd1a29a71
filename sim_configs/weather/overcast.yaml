cloud: 0.9
rain: 0
snow: 0
wetness: 0
visibility: 5000
