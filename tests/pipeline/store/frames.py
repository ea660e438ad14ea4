from pipeline.store.texts import Texts


def all_texts(frame):
    return Texts([[(frame.lazy(), frame.height)]], frame["rendered_hash"])
