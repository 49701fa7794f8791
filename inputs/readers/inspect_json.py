"""An Inspect log as one JSON document: `--log-format json`, `inspect log dump` or `convert`."""

from collections.abc import Iterator

from trackrecord.inputs.readers import Fields, RecordReader, Translated
from trackrecord.inputs.readers.guards import guarded
from trackrecord.inputs.readers.inspect_samples import NO_SAMPLES, Samples


class InspectJson(RecordReader):
    format = "an Inspect log"
    why_empty = NO_SAMPLES

    @classmethod
    def recognizes(cls, record: Fields) -> bool:
        return (
            isinstance(spec := record.get("eval"), dict)
            and {"task", "model"} <= spec.keys()
            and ("samples" in record or "dataset" in spec)
        )

    def take(self, record: Fields) -> Iterator[Translated]:
        given = record.get("samples") or ()
        samples = Samples(record, self.source, len(given))
        for sample in given:
            yield from guarded(self, samples.take, sample)
        yield from samples.finish()


READER = InspectJson
