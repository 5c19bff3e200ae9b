.PHONY: check-images bench-images image-fixtures

# Photographs that come with the peers.
PEER_SITE = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
PHOTOS = $(PEER_SITE)/sklearn/datasets/images/*.jpg $(PEER_SITE)/matplotlib/mpl-data/sample_data/*.jpg

check-images: build peers ## Compare decoding and resizing with PIL's, and ResNet-50 and ViT (450 MB) with transformers
	$(PYTHON) scripts/models/image_files.py $(CACHE)/image-answers --photos $(PHOTOS)
	$(QUIET_HUB) $(PYTHON) scripts/models/vision.py $(CACHE)/image-answers --photos $(PHOTOS)
	go test -C oa/images -count=1 -v -run PILs -answers=$(CACHE)/image-answers
	go test -C oa/models -count=1 -v -run 'TestImageAnswers|TestImageProcessors' -image-answers=$(CACHE)/image-answers

bench-images: build peers ## Time ResNet-50 against ONNX Runtime; ARGS=--help
	$(QUIET_HUB) $(PYTHON) bench/models_images.py $(ARGS)

image-fixtures: peers ## Remake the tiny images, and models of images, that the tests use
	$(PYTHON) scripts/models/image_files.py oa/images/testdata
	$(QUIET_HUB) $(PYTHON) scripts/models/vision.py oa/models/testdata/images
