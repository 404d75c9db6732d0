"""Run by QGIS's own Python: render a result over its scene, edit it as an analyst would, and hold it open."""

import json
import sys

from qgis import core
from qgis.PyQt.QtCore import QSize, QVariant

result, scene, folder = sys.argv[1:]
application = core.QgsApplication([], False)
application.initQgis()
ships, scenes = (core.QgsVectorLayer(f"{result}|layername={name}", name) for name in ("ships", "scenes"))
raster = core.QgsRasterLayer(scene, "scene")

for name, zoom in ("near", 1.05), ("far", 12):
    view = core.QgsMapSettings()
    view.setLayers([ships, scenes, raster])
    view.setDestinationCrs(raster.crs())
    view.setOutputSize(QSize(840, 840))
    view.setOutputDpi(96)
    view.setExtent(raster.extent().scaled(zoom))
    context = core.QgsExpressionContext()
    context.appendScope(core.QgsExpressionContextUtils.mapSettingsScope(view))
    view.setExpressionContext(context)
    job = core.QgsMapRendererSequentialJob(view)
    job.start()
    job.waitForFinished()
    job.renderedImage().save(f"{folder}/{name}.png")

review = ships.fields().indexOf("review")
widget = ships.editorWidgetSetup(review)
with core.edit(ships):
    ships.addAttribute(core.QgsField("checked_by", QVariant.String))
with core.edit(ships):
    ships.changeAttributeValue(1, review, "not_ship")
    ships.changeAttributeValue(2, ships.fields().indexOf("checked_by"), "Ada")
    outline = core.QgsGeometry.fromRect(ships.getFeature(4).geometry().boundingBox())
    ships.addFeature(core.QgsVectorLayerUtils.createFeature(ships, outline))
options = core.QgsVectorFileWriter.SaveVectorOptions()
options.layerName, options.actionOnExistingFile = "mine", core.QgsVectorFileWriter.CreateOrOverwriteLayer
mine = core.QgsVectorLayer("Point?crs=EPSG:4326&field=name:string", "mine", "memory")
with core.edit(mine):
    mine.addFeature(core.QgsVectorLayerUtils.createFeature(mine, outline.centroid(), {0: "buoy"}))
core.QgsVectorFileWriter.writeAsVectorFormatV3(mine, result, core.QgsCoordinateTransformContext(), options)

ships.startEditing()
print(json.dumps({"widget": widget.type(), "choices": widget.config()["map"]}), flush=True)
input()
ships.changeAttributeValue(1, ships.fields().indexOf("note"), "typed while geoship ran")
assert ships.commitChanges()
ships.reload()
print(len(list(ships.getFeatures())), flush=True)
