# DETR, trained on COCO. benchmarks/adherence.py measures these settings on real pictures.
detector: facebook/detr-resnet-50
input_px: 896
groups:
  vehicle: {categories: [car, truck, bus, emergency], classes: [car, truck, bus]}
  cycle: {categories: [bicycle, motorcycle], classes: [bicycle, motorcycle]}
  pedestrian: {categories: [pedestrian], classes: [person]}
drawn_score: 0.5
invented_score: 0.9
match_iou: 0.4
min_height: 0.07
min_visible: 0.6
max_truncation: 0.6
large_area: 0.04
bonnet: 0.3
threshold: 0.5
every: 1
