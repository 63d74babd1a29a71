cloud: 0.9
rain: 0
snow: 0
wetness: 0.2
visibility: 90
