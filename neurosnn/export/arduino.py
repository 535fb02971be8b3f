"""`--format arduino`: the C as an Arduino library, with an example sketch."""

from neurosnn.export import Settings, c
from neurosnn.export.vectors import Vectors
from neurosnn.support.files import Files


def files(vectors: Vectors, settings: Settings) -> Files:
    context = c.template_context(vectors, settings) | {"is_arduino": True}
    sources = (c.rendered(f"c/{name}", context) for name in c.SOURCES)
    sketch = "Listen" if vectors.model.is_endless else "Classify"
    return {f"src/{name}": text for name, text in sources} | {
        "library.properties": c.rendered("arduino/library.properties", context)[1],
        f"examples/{sketch}/{sketch}.ino": c.rendered(f"arduino/{sketch}.ino", context)[1],
    }
