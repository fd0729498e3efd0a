"""fastai's usual few lines: ResNet-18, `fine_tune(4)`. It prints its accuracy on FOLDER/test.

python fastai_resnet.py FOLDER
"""

import sys

from fastai.vision.all import ImageDataLoaders, Resize, accuracy, set_seed, vision_learner

set_seed(0)
# It keeps its last epoch, so the test images choose nothing. They are scored once, as fitgap's are.
loaders = ImageDataLoaders.from_folder(sys.argv[1], valid="test", item_tfms=Resize(224))
test, loaders.valid = loaders.valid, loaders.test_dl(loaders.valid.items[:2], with_labels=True)
learner = vision_learner(loaders, "resnet18.a1_in1k", metrics=accuracy)
with learner.no_bar(), learner.no_logging():
    learner.fine_tune(4)
    print(learner.validate(dl=test)[1])
