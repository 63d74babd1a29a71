cloud: 0.9
rain: 0
snow: 0.7
wetness: 0.3
visibility: 400
