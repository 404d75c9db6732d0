"""Score detections against labels: on chips as COCO does, and on whole scenes."""
