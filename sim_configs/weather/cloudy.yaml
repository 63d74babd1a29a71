cloud: 0.5
rain: 0
snow: 0
wetness: 0
visibility: 10000
