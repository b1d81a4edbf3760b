import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/**
 * Runs HDFS and YARN, with two data nodes and two node managers, until it is killed. The settings
 * are the *-site.xml files on the class path. Makes the file "ready" in the folder it is given.
 */
public class MiniCluster {
  private static final String[] HOSTS = {"node1", "node2"};

  public static void main(String[] arguments) throws Exception {
    Path folder = Path.of(arguments[0]);
    if (new Configuration().get("hadoop.security.authentication").equals("kerberos")) {
      startKerberos(folder);
    }
    startHdfs(folder);
    startYarn();
    Files.createFile(folder.resolve("ready"));
  }

  private static void startKerberos(Path folder) throws Exception {
    MiniKdc kdc = new MiniKdc(MiniKdc.createConf(), folder.toFile());
    kdc.start();
    kdc.createPrincipal(folder.resolve("servers.keytab").toFile(), "hadoop/localhost");
    kdc.createPrincipal(folder.resolve("alice.keytab").toFile(), "alice");
    Files.copy(kdc.getKrb5conf().toPath(), folder.resolve("krb5.conf"));
  }

  private static void startHdfs(Path folder) throws Exception {
    MiniDFSCluster hdfs =
        new MiniDFSCluster.Builder(new Configuration(), folder.resolve("hdfs").toFile())
            .nameNodePort(8020)
            .nameNodeHttpPort(9870)
            .numDataNodes(HOSTS.length)
            .hosts(HOSTS)
            .build();
    var home = new org.apache.hadoop.fs.Path("/user/alice");
    hdfs.getFileSystem().mkdirs(home);
    hdfs.getFileSystem().setOwner(home, "alice", null);
  }

  private static void startYarn() throws Exception {
    MiniYARNCluster yarn = new MiniYARNCluster("yarn", HOSTS.length, 1, 1);
    yarn.init(new YarnConfiguration());
    for (int node = 0; node < HOSTS.length; node++) {
      // MiniDFSCluster has made these names mean localhost.
      NetUtils.addStaticResolution(HOSTS[node], HOSTS[node]);
      yarn.getNodeManager(node).getConfig().set(YarnConfiguration.NM_ADDRESS, HOSTS[node] + ":0");
    }
    yarn.start();
    if (!yarn.waitForNodeManagersToConnect(60_000)) {
      throw new IllegalStateException("the node managers did not connect");
    }
  }
}
