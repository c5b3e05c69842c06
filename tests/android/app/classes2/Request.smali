.class public Lb/a$a;
.super Ljava/lang/Object;
.source "SourceFile"
.implements Ljava/lang/Runnable;

.method public constructor <init>()V
    .registers 1
    .line 1
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method

.method public run()V
    .registers 1
    .line 1
    invoke-static {}, Lcom/example/shop/MainActivity;->crash()V
    .line 2
    return-void
.end method
