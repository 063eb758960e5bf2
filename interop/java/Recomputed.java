import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.*;
import org.apache.iceberg.*;
import org.apache.iceberg.data.InternalRecordWrapper;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetReaders;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.inmemory.InMemoryOutputFile;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.io.FileAppender;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.DateTimeUtil;

/**
 * What a table's manifests record, beside what Iceberg Java computes when it writes the same rows again.
 * Values are in Iceberg's binary form, as hex. See peers/iceberg_java.py.
 */
public final class Recomputed {
  /** For each data file: its path, and its metrics and partition, as recorded and as computed. */
  public static String files(String metadataFile) throws IOException {
    Table table = GenericRows.load(metadataFile);
    List<Object> files = new ArrayList<>();
    for (ManifestFile manifest : table.currentSnapshot().dataManifests(table.io())) {
      for (DataFile file : filesOf(table, manifest)) {
        files.add(describe(table, file));
      }
    }
    return GenericRows.json(files);
  }

  /** For each manifest: the summaries of its partition fields, as recorded and as computed. */
  public static String summaries(String metadataFile) throws IOException {
    Table table = GenericRows.load(metadataFile);
    List<Object> manifests = new ArrayList<>();
    for (ManifestFile manifest : table.currentSnapshot().dataManifests(table.io())) {
      PartitionSpec spec = table.specs().get(manifest.partitionSpecId());
      ManifestWriter<DataFile> writer = ManifestFiles.write(2, spec, new InMemoryOutputFile(), 1L);
      try (writer) {
        filesOf(table, manifest).forEach(writer::add);
      }
      manifests.add(Map.of("recorded", summaries(spec, manifest), "computed", summaries(spec, writer.toManifestFile())));
    }
    return GenericRows.json(manifests);
  }

  private static List<DataFile> filesOf(Table table, ManifestFile manifest) throws IOException {
    List<DataFile> files = new ArrayList<>();
    try (ManifestReader<DataFile> reader = ManifestFiles.read(manifest, table.io(), table.specs())) {
      reader.forEach(file -> files.add(file.copy()));
    }
    return files;
  }

  private static Object describe(Table table, DataFile file) throws IOException {
    Schema schema = table.schema();
    PartitionSpec spec = table.specs().get(file.specId());
    PartitionKey key = new PartitionKey(spec, schema);
    Set<Object> partitions = new HashSet<>();
    FileAppender<Record> writer =
        Parquet.write(new InMemoryOutputFile())
            .schema(schema)
            .set(TableProperties.PARQUET_COMPRESSION, "uncompressed")
            .metricsConfig(MetricsConfig.forTable(table))
            .createWriterFunc(GenericParquetWriter::create)
            .build();
    try (writer;
        CloseableIterable<Record> rows =
            Parquet.read(table.io().newInputFile(file.location(), file.fileSizeInBytes()))
                .project(schema)
                .createReaderFunc(stored -> GenericParquetReaders.buildReader(schema, stored))
                .build()) {
      for (Record row : rows) {
        writer.add(row);
        key.partition(internal(schema, row));
        partitions.add(partition(spec, key));
      }
    }
    Metrics recorded =
        new Metrics(file.recordCount(), null, file.valueCounts(), file.nullValueCounts(), file.nanValueCounts(),
            file.lowerBounds(), file.upperBounds());
    return Map.of(
        "path", file.location(),
        "partition", partition(spec, file.partition()),
        "computed_partitions", partitions,
        "metrics", metrics(schema, recorded),
        "computed_metrics", metrics(schema, writer.metrics()));
  }

  /** Transforms take Iceberg's internal values, and its wrapper does not convert nanosecond timestamps to them. */
  private static StructLike internal(Schema schema, Record row) {
    Record copy = row.copy();
    for (Types.NestedField field : schema.columns()) {
      Object value = row.getField(field.name());
      if (field.type() instanceof Types.TimestampNanoType && value != null) {
        copy.setField(field.name(), value instanceof OffsetDateTime zoned
            ? DateTimeUtil.nanosFromTimestamptz(zoned)
            : DateTimeUtil.nanosFromTimestamp((LocalDateTime) value));
      }
    }
    return new InternalRecordWrapper(schema.asStruct()).wrap(copy);
  }

  /** By the name of the source column. */
  private static Map<String, String> partition(PartitionSpec spec, StructLike tuple) {
    Map<String, String> values = new TreeMap<>();
    for (int i = 0; i < tuple.size(); i++) {
      Types.NestedField field = spec.partitionType().fields().get(i);
      ByteBuffer bytes = Conversions.toByteBuffer(field.type(), tuple.get(i, spec.javaClasses()[i]));
      values.put(spec.schema().findColumnName(spec.fields().get(i).sourceId()), GenericRows.hex(bytes));
    }
    return values;
  }

  /** Keyed like "lower point.x". */
  private static Map<String, Object> metrics(Schema schema, Metrics metrics) {
    Map<String, Map<Integer, ?>> kinds = new HashMap<>();
    kinds.put("values", metrics.valueCounts());
    kinds.put("nulls", metrics.nullValueCounts());
    kinds.put("nans", metrics.nanValueCounts());
    kinds.put("lower", metrics.lowerBounds());
    kinds.put("upper", metrics.upperBounds());
    kinds.values().removeIf(Objects::isNull);
    Map<String, Object> flat = new TreeMap<>(Map.of("rows", metrics.recordCount()));
    kinds.forEach((kind, byId) -> byId.forEach((id, value) ->
        flat.put(kind + " " + schema.findColumnName(id), value instanceof ByteBuffer b ? GenericRows.hex(b) : value)));
    return flat;
  }

  private static Map<String, Object> summaries(PartitionSpec spec, ManifestFile manifest) {
    Map<String, Object> flat = new TreeMap<>();
    for (int i = 0; manifest.partitions() != null && i < manifest.partitions().size(); i++) {
      ManifestFile.PartitionFieldSummary summary = manifest.partitions().get(i);
      String source = spec.schema().findColumnName(spec.fields().get(i).sourceId());
      flat.put("nulls " + source, summary.containsNull());
      flat.put("nans " + source, summary.containsNaN());
      flat.put("lower " + source, GenericRows.hex(summary.lowerBound()));
      flat.put("upper " + source, GenericRows.hex(summary.upperBound()));
    }
    return flat;
  }
}
