import java.io.IOException;
import java.util.List;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericAppenderFactory;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.deletes.EqualityDeleteWriter;
import org.apache.iceberg.encryption.EncryptedOutputFile;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.io.OutputFileFactory;
import org.apache.iceberg.types.Types;

/** Writes equality deletes, which Spark reads but never writes. */
public final class EqualityDeletes {
  /** Deletes, from an unpartitioned table, every row whose keys are those of the row with this {@code id}. */
  public static void deleteRowsLike(Table table, long id, List<String> keys, String formatName) throws IOException {
    Schema keySchema = table.schema().select(keys);
    int[] keyIds = keySchema.columns().stream().mapToInt(Types.NestedField::fieldId).toArray();
    FileFormat format = FileFormat.fromString(formatName);
    EncryptedOutputFile file =
        OutputFileFactory.builderFor(table, 0, 0).format(format).build().newOutputFile();
    EqualityDeleteWriter<Record> writer =
        new GenericAppenderFactory(table.schema(), table.spec(), keyIds, keySchema, null)
            .newEqDeleteWriter(file, format, null);
    try (writer;
        CloseableIterable<Record> rows = IcebergGenerics.read(table).where(Expressions.equal("id", id)).build()) {
      for (Record row : rows) {
        Record key = GenericRecord.create(keySchema);
        keys.forEach(name -> key.setField(name, row.getField(name)));
        writer.write(key);
      }
    }
    table.newRowDelta().addDeletes(writer.toDeleteFile()).commit();
  }
}
