autoencoder: {latent_channels: 12, width: 96, blocks: 2}
text:
  stems: [day, sunset, night, clear, cloud, overcast, rain, snow, fog, wet, highway, country, rural, urban, intersection,
    open]
  tokens: 2
  width: 64
