package io.tidegate.hdfs;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tidegate.RecordStorage;
import java.io.IOException;
import java.util.EnumSet;
import org.apache.hadoop.fs.XAttr;
import org.apache.hadoop.fs.XAttrSetFlag;
import org.apache.hadoop.hdfs.XAttrHelper;
import org.apache.hadoop.hdfs.server.namenode.FSNamesystem;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hdfs.server.namenode.XAttrFeature;

/**
 * The limit record, as an extended attribute of the root directory. It goes through the edit log, so
 * it survives a restart, and a standby has it before it takes over.
 */
final class NamespaceRecord implements RecordStorage {
    /** Only the superuser can see or change an attribute in "trusted". */
    private static final String NAME = "trusted.tidegate";

    private final NameNode nameNode;
    private final FSNamesystem namesystem;

    NamespaceRecord(NameNode nameNode) {
        this.nameNode = nameNode;
        namesystem = nameNode.getNamesystem();
    }

    /** A standby would refuse getXAttrs. This needs no lock, since a write replaces the feature. */
    @Override
    public String read() {
        XAttrFeature attributes = namesystem.getFSDirectory().getRoot().getXAttrFeature();
        XAttr found = attributes == null ? null : attributes.getXAttr(NAME);
        if (found == null) {
            return null;
        }
        return found.getValue() == null ? "" : new String(found.getValue(), UTF_8);
    }

    @Override
    public void write(String text) throws IOException {
        try {
            nameNode.getRpcServer().setXAttr("/", XAttrHelper.buildXAttr(NAME, text.getBytes(UTF_8)),
                EnumSet.of(XAttrSetFlag.CREATE, XAttrSetFlag.REPLACE));
        } catch (IllegalArgumentException tooLong) {
            throw new IOException(tooLong.getMessage(), tooLong);
        }
    }

    /** A NameNode calls itself active before it has read the last edits, and fills its queues after. */
    @Override
    public String whyReadOnly() {
        boolean isInCharge = !namesystem.isHaEnabled() || nameNode.isActiveState()
            && (namesystem.getBlockManager().isPopulatingReplQueues() || namesystem.isInSafeMode());
        return isInCharge ? null
            : "this NameNode is not the active one; ask that, and the others will follow it";
    }

    @Override
    public String toString() {
        return "the attribute " + NAME + " of /";
    }
}
